"""The roster's fields, and the headings that mean each, the most specific first. Traditional forms fit too."""

from tonguereport.intake.tables import IMAGE_HEADINGS, PATIENT_ID_HEADINGS


def _each(headings: str) -> list[str]:
    return [heading.strip() for heading in headings.split(",")]


HEADINGS = {
    "patient_id": PATIENT_ID_HEADINGS,
    "name": _each(
        "patient name, name, full name, patient, 患者姓名, 病人姓名, 病患姓名, 就诊人, 就诊人姓名, 姓名, 患者"
    ),
    "family_name": _each("family name, last name, surname, patient last name, 姓, 姓氏"),
    "given_name": _each("given name, given names, first name, forename, patient first name, 名, 名字"),
    "sex": _each("sex, gender, patient sex, 性别, 患者性别, 病人性别"),
    "birth_date": _each("birth date, date of birth, dob, birthday, born, 出生日期, 出生年月日, 出生年月, 生日"),
    "age": _each("age, patient age, 年龄, 患者年龄, 病人年龄"),
    "physician": _each(
        """physician, doctor, attending physician, clinician, practitioner, physician name, doctor name, 接诊医生,
        接诊医师, 看诊医生, 看诊医师, 主治医师, 主治医生, 就诊医生, 就诊医师, 医生姓名, 医师姓名, 医师, 医生, 大夫,
        挂号医生, 预约医生"""
    ),
    "visit_date": _each(
        """visit date, date of visit, exam date, appointment date, encounter date, 就诊日期, 看诊日期, 检查日期,
        拍摄日期, 采集日期, 预约日期, 门诊日期, 挂号日期, date, 日期"""
    ),
    "time": _each(
        """visit time, appointment time, exam time, 就诊时间, 看诊时间, 接诊时间, 检查时间, 预约时间, 挂号时间, time,
        时间"""
    ),
    "encounter": _each(
        """encounter, encounter number, encounter no, encounter id, visit number, visit no, visit id, 就诊流水号,
        门诊流水号, 挂号流水号, 就诊编号, 就诊序号, 流水号, 就诊号, 门诊号"""
    ),
    "department": _each("department, dept, 就诊科室, 看诊科室, 挂号科室, 科室名称, 科室, 就诊科别, 科别"),
    "complaint": _each("chief complaint, complaint, reason for visit, 主诉, 患者主诉"),
    "accession": _each("accession number, accession no, accession, 检查号, 检查单号, 申请单号"),
    "notes": _each("notes, 备注, remarks, comments, note, remark, comment, 说明"),
    "image": IMAGE_HEADINGS,
}
